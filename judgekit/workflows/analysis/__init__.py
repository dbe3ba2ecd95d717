"""Every figure and decision of an agreement report, for one `Gold`. The way in is `analyse`."""
