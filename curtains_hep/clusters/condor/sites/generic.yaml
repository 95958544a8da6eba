# Any HTCondor pool whose machines can reach the submit host and run its Python.
workers: 4
gpus: 1
memory_gb: 4
disk_gb: 2
