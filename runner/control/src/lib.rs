//! Pure state machines for jobs, admission, dependencies and schedules.
