# Any HTCondor pool whose machines can reach the submit host and run its Python.
workers: 4
disk_gb: 2
