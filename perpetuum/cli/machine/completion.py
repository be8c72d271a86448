"""Shell completion."""

from argcomplete.shell_integration import shellcode

from perpetuum.cli.parsing.options import arg


@arg("shell", choices=["bash", "zsh", "fish"], help="the shell to complete in")
def completion(shell: str) -> None:
    """Print the code that makes a shell complete our commands.

    Example:
      eval "$(perpetuum completion bash)"
    """
    print(shellcode(["perpetuum"], shell=shell))
