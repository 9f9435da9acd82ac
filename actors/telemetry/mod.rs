//! What a process tells its operators: metrics, health and traces.
