// Command destination-iceberg is the program in the image of that name.
package main

import (
	"github.com/lighterdata/lighter/connectors/iceberg"
	"github.com/lighterdata/lighter/connectors/sdk"
)

func main() { sdk.Main(iceberg.Destination) }
