#include <stdio.h>

#include <ingot/ingot.h>

int main(void) { return puts(ingot_version()) < 0; }
