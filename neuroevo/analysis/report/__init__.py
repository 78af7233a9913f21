"""Which algorithm wins: runs grouped, tested and laid out as tables and a page."""
