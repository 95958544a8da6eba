"""The run folder: manifest, records and tasks. It knows no physics."""
