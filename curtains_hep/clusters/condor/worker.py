"""What a worker job runs. It takes the command line that dask-jobqueue writes."""

import argparse
import os

from curtains_hep.processes import fixed_arithmetic

__all__: list[str] = []


def _main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    for flag in ("--name", "--death-timeout", "--tls-cert", "--tls-key", "--worker-port"):
        parser.add_argument(flag)
    given, _ = parser.parse_known_args()
    os.environ.update(fixed_arithmetic())
    # Only now, as NumPy reads those variables when it is imported.
    from curtains_hep.clusters.worker import serve

    options = {"name": given.name, "death_timeout": given.death_timeout, "port": given.worker_port}
    serve(given.scheduler, given.tls_cert, given.tls_key, **options)


if __name__ == "__main__":
    _main()
