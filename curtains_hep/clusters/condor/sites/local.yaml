# A one-machine pool on loopback, which matches jobs in seconds.
workers: 2
disk_gb: 0.1
host: 127.0.0.1
start_seconds: 120
queue_seconds: 300
lease_seconds: 30
poll_seconds: 1
checkpoint_seconds: 5
