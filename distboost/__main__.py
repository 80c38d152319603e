from distboost.interfaces.cli import main

raise SystemExit(main())
