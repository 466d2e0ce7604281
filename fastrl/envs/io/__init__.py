"""Users' maps and tables: read as they were meant, or refused with the line and the cause."""
