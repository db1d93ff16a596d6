use std::error::Error;

const FILES: [&str; 4] =
    ["planaria/common.proto", "planaria/job.proto", "planaria/run.proto", "planaria/supervision.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=planaria");
    prost_build::Config::new().compile_fds(protox::compile(FILES, ["."])?)?;
    Ok(())
}
