import sys

from heatlite.cli.main import main

sys.exit(main())
