"""The `clathra` command."""

import signal
import sys

from clathra._extension import import_core
from clathra.errors import NoDeviceError


def main() -> int:
    """
    Run the command on the program's arguments.

    Returns
    -------
    int
        The exit status.
    """
    # Python's own handler would hold Ctrl-C back until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        core = import_core()
    except NoDeviceError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return int(core.run_command(["clathra", *sys.argv[1:]]))


if __name__ == "__main__":
    sys.exit(main())
