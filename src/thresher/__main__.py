"""`python -m thresher` is the `thresher` command."""

from thresher._cli.main import main

main()
