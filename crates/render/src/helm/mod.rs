//! Renders a chart with the real `helm`.
