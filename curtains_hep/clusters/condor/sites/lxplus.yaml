# CERN's batch service, from lxplus. UNTRIED THERE: written from CERN's batch documentation and dask-lxplus.
# Workers run the driver's Python, so install it on AFS, EOS or CVMFS, or set `container`.
workers: 4
disk_gb: 10
# This sets MaxRuntime, which takes the place of a JobFlavour.
wall_hours: 8
# lxplus ends a user's processes at logout. A user's services stay, and their Kerberos ticket is renewed.
driver: service
# The ports that are open between lxplus and the batch nodes.
scheduler_ports: 8786
worker_ports: "10000:10100"
# The schedds cannot read EOS, so each job's few small files are handed to them.
submit_arguments: [-spool]
submit:
  # As dask-lxplus marks its workers.
  MY.IsDaskWorker: "true"
  MY.SpoolOnEvict: "false"
  # The worker needs a Kerberos ticket to read AFS or EOS.
  MY.SendCredential: "True"
poll_seconds: 60
