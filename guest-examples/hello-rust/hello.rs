//! Prints one line with the pod's index.

fn main() {
    let index = std::env::var("JOB_COMPLETION_INDEX").unwrap_or_else(|_| "0".to_owned());
    println!("hello from Rust in pod {index}");
}
