//! Real windows on X servers and on Weston, checked by screenshots.

mod desktop;
mod doctor;
mod input;
mod monitor_conflicts;
mod placement;
mod recovery;
mod screen_saver;
mod wayland;
mod x_screens;
