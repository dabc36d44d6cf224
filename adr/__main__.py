"""`python -m adr` is the same as `adr`."""

from adr.cli import main

if __name__ == "__main__":
    main()
