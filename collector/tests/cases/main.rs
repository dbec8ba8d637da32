//! What the collector reports for known traffic, from the probe to the series, on a clock that the test moves.

mod alerts;
mod blind_spots;
mod broken;
mod counts;
mod crowded;
mod damage;
mod dumps;
mod golden;
mod healthy;
mod incidents;
mod listing;
mod outages;
mod percentiles;
mod polling;
mod pools;
mod reload;
mod rig;
mod runtime;
mod series;
mod service;
mod simulation;
mod thresholds;
mod typos;
mod waits;
