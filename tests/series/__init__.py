"""Tests of the series as a whole: its manifest, its format, and what its tests prove."""

from streamfix.series import PROJECTS, Series

SERIES = [Series.load(project) for project in PROJECTS]
