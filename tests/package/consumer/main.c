#include <abreast/abreast.h>

int main(void) { return abreast_interface() == ABREAST_INTERFACE ? 0 : 1; }
