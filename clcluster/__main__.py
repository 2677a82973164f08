from clcluster.cli import main

raise SystemExit(main())
