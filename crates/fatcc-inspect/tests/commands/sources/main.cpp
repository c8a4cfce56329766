extern "C" int check_unwinding();

int main() { return check_unwinding(); }
