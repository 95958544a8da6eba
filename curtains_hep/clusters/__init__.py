"""Where tasks run, behind one interface."""
