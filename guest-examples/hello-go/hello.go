// Prints one line with the pod's index.
package main

import (
	"cmp"
	"fmt"
	"os"
)

func main() {
	fmt.Println("hello from Go in pod", cmp.Or(os.Getenv("JOB_COMPLETION_INDEX"), "0"))
}
