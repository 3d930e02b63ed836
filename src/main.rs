//! The `missions` command.

use mimalloc::sys::{mi_option_arena_purge_mult, mi_option_generic_collect, mi_option_purge_delay};

/// Events are allocated on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Freed pages go back to the system after 10 ms, and are looked for often. By default a burst's stay for seconds.
    for (option, value) in
        [(mi_option_purge_delay, 10), (mi_option_arena_purge_mult, 1), (mi_option_generic_collect, 100)]
    {
        mimalloc::option_set(option, value);
    }
    mission_runtime::cli::main()
}
