//! `cave sim`: its headless images and reports, and its window under Xvfb.

mod fixture;
mod lab;
mod navigation;
mod room;
mod window;
