"""`python -m gliomakit`."""

from gliomakit.cli.main import main

raise SystemExit(main())
