from distboost.cli.main import main

raise SystemExit(main())
