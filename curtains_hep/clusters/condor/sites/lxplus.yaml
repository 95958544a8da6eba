# CERN's batch service, from lxplus. UNTRIED THERE: written from CERN's batch documentation,
# that of dask-lxplus, and its users' public configurations.
# Workers run the driver's Python, so install it on AFS or CVMFS, or set `container`.
workers: 4
gpus: 1
memory_gb: 4
disk_gb: 10
# This sets MaxRuntime, which takes the place of a JobFlavour.
wall_hours: 8
# The ports that are open between lxplus and the batch nodes.
scheduler_ports: 8786
worker_ports: "10000:10100"
submit:
  # The worker needs a Kerberos ticket to read AFS.
  MY.SendCredential: "True"
# A run folder on EOS, which the schedd cannot see, also needs:
# submit_arguments: [-spool]
poll_seconds: 60
