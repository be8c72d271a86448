from perpetuum.cli import main

main()
