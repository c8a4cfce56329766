int run_check(void);

int main(void) { return run_check(); }
