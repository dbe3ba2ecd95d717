"""What a command does, from files to a result that lists its report's blocks."""
