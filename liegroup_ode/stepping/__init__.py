"""The time loop, written once: grid, step control, output, events and monitors.

What happens at every step is traced into the step kernel, for all lanes at once (`clocks`,
`monitors`, `plan`). What happens now and then is numba code that is compiled once for all
problems and calls the kernels by address (`loop`, `output`, `events`).
"""
