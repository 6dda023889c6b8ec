/* A build tool that writes the table of keys out for editors and for people, on stdout. */
#pragma once

int reference_write_schema(void);
