const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/saxpy.ptx"));
const FATBIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/saxpy.fatbin"));

unsafe extern "C" {
    safe fn saxpy(a: f32, x: f32, y: &mut f32) -> i32;
}

fn main() {
    println!("{} lines of PTX, {} bytes of fatbin", PTX.lines().count(), FATBIN.len());
    let mut y = 1.0;
    match saxpy(2.0, 10.0, &mut y) {
        0 => println!("y = {y}"),
        code => println!("CUDA error {code}"),
    }
}
