"""Turns checked rules into programs, without looking at any value.

`shapes` finds the rules that can be computed as one. `formulas` lowers each shape to a `graph` of tensor
operations, through `frames`, `terms`, `calls` and `atoms`. `planner` schedules the graph for `run`.
"""
