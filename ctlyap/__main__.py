"""`python -m ctlyap`."""

from ctlyap.cli.main import main

main()
