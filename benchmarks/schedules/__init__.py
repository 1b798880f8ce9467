"""This benchmark compares schedules with fixed splits in real runs, and kills runs at marks."""
