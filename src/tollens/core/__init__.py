"""What every package needs: errors, atomic writes and progress."""
