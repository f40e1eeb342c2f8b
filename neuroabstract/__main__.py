"""`python -m neuroabstract`."""

from neuroabstract.cli import main

raise SystemExit(main())
