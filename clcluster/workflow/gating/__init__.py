"""Gates: which of a file's events are clustered.

Whatever a gate comes from, it becomes a `Gate` of `regions`: plain numbers, which a model keeps and repeats.

- `syntax` reads the text of an option: thresholds, polygons, and the names of the three kinds below.
- `ready` places the gates for cells, single cells and live cells, from a sample of all files.
- `imported` translates Gating-ML and FlowJo workspaces.
- A population of an earlier run is a region too, which holds that run's model.

`plan` gives each file its gates, in order, and `report` counts what each keeps. They measure `events`.
"""
