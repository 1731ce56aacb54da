import sys

from gpu_sip._cli.main import main

sys.exit(main())
