//! The study commands and the table reader, called as a user calls them.

mod calls;
mod payback;
mod skeleton;
