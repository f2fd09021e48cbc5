"""`python -m stieltjes.cli`, for where the script is not on the path."""

from stieltjes.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
