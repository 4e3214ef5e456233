"""Where the `orch` command starts."""

from orchestrator.cli.signals import leave_on_signals


def main() -> None:
    leave_on_signals()  # The imports below take long enough for a Ctrl-C to land in them.
    from orchestrator.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
