"""`python -m ebm_grasp_ros.cli` is `ebm-grasp`."""

import sys

from ebm_grasp_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
