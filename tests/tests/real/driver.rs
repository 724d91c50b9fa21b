//! Kafka's settings, refusals and limits, as the driver meets them.
