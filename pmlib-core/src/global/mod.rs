//! The process's own session: started by its first region, finished by request or at exit.

mod ending;
mod state;
mod tasks;
mod threads;

pub use ending::{deliver, finish_and_report, own_report};
pub use state::{finish, has_started, is_disabled, join_job, leave_job, report_to, running, start};
pub use tasks::{close_task, open_task, with_task};
pub use threads::{add_work_quickly, begin_quickly, end_quickly, with_marker};
