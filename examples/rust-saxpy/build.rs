fn main() -> Result<(), fatcc_build::Error> {
    let mut build = fatcc_build::Build::new();
    build.file("src/saxpy.cu").opt_level("3").debug(false).target("sm_80");
    build.ptx()?;
    build.target("sm_90");
    build.fat_binaries()?;
    build.library("saxpy")?;
    Ok(())
}
