"""The command that a client runs at each hook. It leaves the payload where the keeper looks for it.

It runs as `python -I -S hook.py` inside every turn, so it imports only what is built in.
"""

import posix
import sys
import time


def main() -> None:
    payload = sys.stdin.buffer.read()
    if terminal := posix.environ.get(b"PERPETUUM_TERMINAL"):
        path = b"%s/hooks/%020d-%d" % (terminal, time.time_ns(), posix.getpid())
        try:
            with open(path, "wb") as file:  # noqa: PTH123
                file.write(payload)
            posix.rename(path, path + b".json")
        except OSError as error:  # such as a full disk. The client shows this line, and goes on.
            sys.exit(f"perpetuum: the keeper could not be told: {error.strerror}.")


if __name__ == "__main__":
    main()
