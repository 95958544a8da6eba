"""Runs on HTCondor: site profiles, worker jobs, and a driver that outlives the terminal."""
