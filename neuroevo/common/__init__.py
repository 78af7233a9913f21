"""What every part uses: errors, limits, settings, threads and safe writing."""
