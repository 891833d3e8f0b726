"""The entry point of `clathra-inspiral`."""

import sys

from clathra.inspiral import _ranks
from clathra.inspiral._errors import Reported, report


def main() -> int:
    """
    Run the command on the program's arguments.

    Returns
    -------
    int
        The exit status.
    """
    ranks = _ranks.Ranks()
    try:
        ranks.join()
        # NumPy is slow to import, and Ctrl-C must be caught meanwhile.
        from clathra.inspiral import _job

        _job.run(sys.argv[1:], ranks)
    except Reported as error:
        return error.status
    except (Exception, KeyboardInterrupt) as error:
        return ranks.abort(report(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
